/* The library's pieces of shared memory, which exist only if it is preloaded. */
#pragma once

/*
 * Call it while preloading. The postmaster passes zeroed memory to `attach`, again after a crash,
 * and backends inherit whatever that keeps.
 */
extern void shared_memory_request(const char *name, Size size, void (*attach)(void *memory));
