/* Nothing but calls. */
#include <stdio.h>
#include <stdlib.h>

static __attribute__((noinline)) long fib(long n)
{
    return n < 2 ? n : fib(n - 1) + fib(n - 2);
}

int main(int argc, char **argv)
{
    printf("%ld\n", fib(argc > 1 ? strtol(argv[1], NULL, 10) : 32));
    return 0;
}
