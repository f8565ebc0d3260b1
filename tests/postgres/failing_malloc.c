/* Preloaded into a server, this fails one allocation of one process, as a shared file tells it to. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static struct {
    int64_t process, allocations_left;
    int64_t heap_bytes; /* measured at the next allocation once it is 0 */
} * orders;

__attribute__((constructor)) static void map_orders(void) {
    const char *path = getenv("FAILING_MALLOC");
    int file = path ? open(path, O_RDWR) : -1;
    void *mapped = mmap(NULL, sizeof *orders, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    orders = mapped == MAP_FAILED ? NULL : mapped;
    close(file);
}

static bool is_refused(const void *caller) {
    if (!orders || orders->process != getpid())
        return false;
    if (orders->heap_bytes == 0)
        orders->heap_bytes = (int64_t)(mallinfo2().uordblks + mallinfo2().hblkhd);
    /* How GEOS and the C library cope is not for these tests to judge. */
    Dl_info code;
    if (orders->allocations_left < 0 || !dladdr(caller, &code) || strstr(code.dli_fname, ".so.") ||
        orders->allocations_left-- > 0)
        return false;
    errno = ENOMEM;
    return true;
}

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-inconsistent-declaration-parameter-name)
void *__libc_malloc(size_t size);
void *__libc_realloc(void *data, size_t size);

void *malloc(size_t size) {
    return is_refused(__builtin_return_address(0)) ? NULL : __libc_malloc(size);
}

void *realloc(void *data, size_t size) {
    return is_refused(__builtin_return_address(0)) ? NULL : __libc_realloc(data, size);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-inconsistent-declaration-parameter-name)
