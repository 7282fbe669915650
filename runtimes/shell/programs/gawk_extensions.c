// Linked into gawk: "loads" the extensions that are linked in with it, as nothing else can be.

#include <dlfcn.h>
#include <string.h>

typedef int Loader(const void *api, void *id);

Loader load_inplace, load_ordchr, load_readfile, load_time;

static const struct {
    const char *path;
    Loader *load;
} EXTENSIONS[] = {
    {"/usr/lib/gawk/inplace.so", load_inplace},
    {"/usr/lib/gawk/ordchr.so", load_ordchr},
    {"/usr/lib/gawk/readfile.so", load_readfile},
    {"/usr/lib/gawk/time.so", load_time},
};

void *dlopen(const char *path, int flags) {
    for (size_t at = 0; at < sizeof EXTENSIONS / sizeof *EXTENSIONS; at++) {
        if (!strcmp(path, EXTENSIONS[at].path)) {
            return (void *)EXTENSIONS[at].load;
        }
    }
    return NULL;
}

// gawk asks for the loader, and for a mark of the licence that it only compares with null.
void *dlsym(void *restrict extension, const char *restrict name) {
    return extension;
}

char *dlerror(void) {
    return "only inplace, ordchr, readfile and time can be loaded";
}
