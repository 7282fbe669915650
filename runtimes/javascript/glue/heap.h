// The engine's allocator.
#ifndef BELLJAR_HEAP_H
#define BELLJAR_HEAP_H

#include "quickjs.h"

extern const JSMallocFunctions heap_functions;

// Sets memory aside, if there is any to spare. Each failed allocation gives part of it back, so
// that the engine can build the error and the cell can handle it.
void heap_fill_reserve(void);

// Whether an allocation has failed since the reserve was last filled.
bool heap_ran_out(void);

#endif
