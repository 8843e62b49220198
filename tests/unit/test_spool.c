#include "why/spool.h"

#include "unit.h"

static uint64_t of_any_length(GRand *random)
{
    uint64_t bits = (uint64_t)g_rand_int(random) << 32 | g_rand_int(random);
    return g_rand_boolean(random) ? bits >> g_rand_int_range(random, 0, 64) : 0;
}

static void records_come_back_last_first(void **state)
{
    enum {
        COUNT = 30000 /* several blocks */
    };
    (void)state;
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    g_autofree struct spooled *records = g_new(struct spooled, COUNT);
    struct spool *spool = spool_create();
    uint64_t time_ns = 0;
    for (size_t i = 0; i < COUNT; i++) {
        time_ns += of_any_length(random) / COUNT;
        records[i] = (struct spooled){ time_ns, of_any_length(random), .tag = (uint8_t)(i % SPOOL_TAGS) };
        for (size_t extra = 0; extra < SPOOL_EXTRAS; extra++)
            records[i].extra[extra] = of_any_length(random);
        spool_write(spool, &records[i]);
    }
    assert_non_null(spool->file);
    struct spooled taken = { 0 };
    for (size_t i = COUNT; i-- > 0;) {
        assert_true(spool_take_back(spool, &taken));
        assert_memory_equal(&taken, &records[i], offsetof(struct spooled, tag) + 1);
    }
    assert_false(spool_take_back(spool, &taken));
    assert_null(spool->error);
    spool_destroy(spool);
}

UNIT_TESTS(cmocka_unit_test(records_come_back_last_first))
