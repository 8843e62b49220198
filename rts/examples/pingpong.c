/* Pairs of threads pass a number to and fro through two MVars: nothing but context switches.
 * The answer is pairs * rounds. */
#include "workload.h"

enum {
    MAX_PAIRS = 4096
};

static uint64_t pairs = 8;
static uint64_t rounds = 10000;
static rt_channel *there[MAX_PAIRS];
static rt_channel *back[MAX_PAIRS];

static rt_value pong(rt_thread *self, rt_value index)
{
    uint64_t pair = rt_number_of(index);
    for (uint64_t round = 0; round < rounds; round++)
        rt_put(self, back[pair], rt_number(rt_number_of(rt_take(self, there[pair])) + 1));
    return RT_NIL;
}

static rt_value ping(rt_thread *self, rt_value index)
{
    uint64_t pair = rt_number_of(index);
    rt_value ball = rt_number(0);
    evt_symbol game = evt_name("game");
    rt_span_begin(self, game);
    for (uint64_t round = 0; round < rounds; round++) {
        rt_put(self, there[pair], ball);
        ball = rt_take(self, back[pair]);
    }
    rt_span_end(self, game);
    return ball;
}

static rt_value play(rt_thread *self, rt_value unused)
{
    (void)unused;
    static rt_thread *players[2 * MAX_PAIRS];
    for (uint64_t pair = 0; pair < pairs; pair++) {
        there[pair] = rt_mvar_create(self, "there");
        back[pair] = rt_mvar_create(self, "back");
        players[2 * pair] = rt_spawn_on(self, pair, "pong", pong, rt_number(pair));
        players[2 * pair + 1] = rt_spawn_on(self, pair, "ping", ping, rt_number(pair));
    }
    uint64_t sum = 0;
    for (uint64_t i = 0; i < 2 * pairs; i++)
        sum += rt_number_of(rt_join(self, players[i]));
    return print_answer(sum);
}

int main(int argc, char **argv)
{
    static const struct rt_parameter parameters[] = {
        { "pairs", &pairs, 1, MAX_PAIRS, "pairs of threads" },
        { "rounds", &rounds, 1, UINT32_MAX, "exchanges in each pair" },
        { NULL },
    };
    struct rt_options options = { 0 };
    rt_configure(&options, &(struct rt_usage){ "Passes numbers between pairs of threads.", parameters }, argc,
                 argv);
    return rt_run(&options, play);
}
