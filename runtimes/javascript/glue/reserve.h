// The engine's allocator, which keeps some memory in reserve.
#ifndef BELLJAR_RESERVE_H
#define BELLJAR_RESERVE_H

#include "quickjs.h"

extern const JSMallocFunctions heap_functions;

// Sets memory aside, if there is any to spare. Each failed allocation gives part of it back, so
// that the engine has room to build the error.
void heap_fill_reserve(void);

// Whether an allocation has failed since the reserve was last filled.
bool heap_ran_out(void);

#endif
