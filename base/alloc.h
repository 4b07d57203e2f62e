/*
 * Allocation that cannot fail. Everything a peer can grow is bounded well before this point,
 * so running out here means the machine is too small, and the process stops.
 */
#pragma once

#include <stddef.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer) - offsetof(type, member)))
#define PRINTF_LIKE(format_at, arguments_at)                                                       \
    __attribute__((format(printf, format_at, arguments_at)))

#define KIB ((size_t)1024)
#define MIB (1024 * KIB)

/* Returns pointer, the result of some library's allocation, or stops the process if it is NULL. */
[[gnu::returns_nonnull]] void *must(void *pointer);

/* Zeroed. */
[[gnu::returns_nonnull]] void *xalloc(size_t size);

/* Makes room for element number count in an array that only this function has grown. */
[[gnu::returns_nonnull]] void *xgrow(void *array, size_t count, size_t element_size);

/* NULL gives NULL. */
char *xstrdup(const char *text);
[[gnu::returns_nonnull]] char *xstrndup(const char *text, size_t length);
[[gnu::returns_nonnull]] char *xformat(const char *format, ...) PRINTF_LIKE(1, 2);
