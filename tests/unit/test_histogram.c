#include "model/histogram.h"
#include "model/series.h"

#include "unit.h"

#include <math.h>

static int compare(const void *left, const void *right)
{
    return (*(const uint64_t *)left > *(const uint64_t *)right) -
           (*(const uint64_t *)left < *(const uint64_t *)right);
}

static void merged_percentiles_stay_close_to_the_sorted_values(void **state)
{
    (void)state;
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (size_t count = 100; count <= 100000; count *= 10) {
        g_autofree uint64_t *values = g_new(uint64_t, count);
        struct histogram parts[2] = { { 0 } };
        for (size_t i = 0; i < count; i++)
            histogram_add(&parts[i % 3 == 0], values[i] = (uint64_t)exp(g_rand_double_range(random, 0, 30)));
        histogram_merge(&parts[1], &parts[0]);
        qsort(values, count, sizeof *values, compare);
        for (size_t percent = 1; percent <= 100; percent++) {
            uint64_t exact = values[count * percent / 100 - 1];
            uint64_t slack = count <= 4096 ? 0 : exact / 256;
            assert_in_range(histogram_percentile(&parts[1], (double)percent / 100), exact - slack,
                            exact + slack);
        }
        histogram_release(&parts[0]);
        histogram_release(&parts[1]);
    }
}

static void a_series_keeps_its_total_and_its_peak_as_it_widens(void **state)
{
    (void)state;
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    struct series sums = series_make(SERIES_SUM, 1000, 64);
    struct series peaks = series_make(SERIES_MAX, 1000, 64);
    uint64_t total = 0;
    uint64_t now_ns = 1000;
    for (int i = 0; i < 5000; i++) {
        uint64_t length_ns = (uint64_t)g_rand_int_range(random, 1, 1 + i * 10 + 1);
        series_spread(&sums, now_ns, now_ns + length_ns, 2);
        series_add(&peaks, now_ns, i == 7 ? 99 : 1);
        total += 2 * length_ns;
        now_ns += 3 * length_ns;
    }
    assert_int_equal(series_over(&sums, 0, 4 * now_ns), total);
    assert_int_equal(series_over(&peaks, 0, now_ns / 2), 99);
    assert_int_equal(series_over(&peaks, now_ns / 2, now_ns), 1);
    series_release(&sums);
    series_release(&peaks);
}

UNIT_TESTS(cmocka_unit_test(merged_percentiles_stay_close_to_the_sorted_values),
           cmocka_unit_test(a_series_keeps_its_total_and_its_peak_as_it_widens))
