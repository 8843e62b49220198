/* Makes about COUNT calls, for -finstrument-functions: 32 functions call one another in a fixed random order,
 * five deep, so that the call tree has about 4,000 nodes however long it runs. */
#include <stdint.h>
#include <stdlib.h>

enum {
    FUNCTIONS = 32,
    DEPTH = 5,
    BRANCHES = 5
};

static void (*const functions[FUNCTIONS])(int depth);
static uint64_t calls;
static uint32_t seed = 1;

#define DEFINE(n) \
    static void function_##n(int depth) \
    { \
        calls++; \
        for (int i = 0; depth < DEPTH && i < 3; i++) { \
            seed = seed * 1664525 + 1013904223; \
            functions[((n)*7 + (seed >> 16) % BRANCHES + 1) % FUNCTIONS](depth + 1); \
        } \
    }
#define LIST(n) function_##n,
#define EIGHT(X, tens) X(tens##0) X(tens##1) X(tens##2) X(tens##3) X(tens##4) X(tens##5) X(tens##6) X(tens##7)
#define ALL(X) EIGHT(X, 1) EIGHT(X, 2) EIGHT(X, 3) EIGHT(X, 4)

ALL(DEFINE)
static void (*const functions[FUNCTIONS])(int depth) = { ALL(LIST) };

int main(int argc, char **argv)
{
    for (uint64_t count = argc > 1 ? strtoull(argv[1], NULL, 10) : 0; calls < count;)
        functions[0](0);
    return 0;
}
