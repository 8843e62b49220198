#include "gate/significance.h"
#include "unit.h"

#include <math.h>

static void assert_near(double found, double expected, double tolerance)
{
    if (!(fabs(found - expected) <= tolerance))
        fail_msg("%.9g is not %.9g", found, expected);
}

static double density(double t, unsigned degrees)
{
    double n = degrees;
    return exp(lgamma((n + 1) / 2) - lgamma(n / 2)) / sqrt(n * M_PI) * pow(1 + t * t / n, -(n + 1) / 2);
}

static void the_tail_is_the_integral_of_the_density(void **state)
{
    (void)state;
    const double step = 1e-3;
    for (unsigned degrees = 1; degrees < 200; degrees += 1 + degrees / 3) {
        double tail = 0.5;
        for (int i = 0; i < 8000; i++) {
            assert_near(significance_tail(i * step, degrees), tail, 1e-7);
            assert_near(significance_tail(-i * step, degrees), 1 - tail, 1e-7);
            tail -= step * density((i + 0.5) * step, degrees);
        }
    }
}

static void the_prior_only_raises_the_variance(void **state)
{
    (void)state;
    struct sample first = { (double[]){ 1, 3 }, 2 };
    struct sample second = { (double[]){ 7, 7, 10 }, 3 };
    struct difference difference = significance_difference(first, second, 0.5);
    assert_int_equal(difference.degrees, 3);
    assert_near(difference.standard_error, sqrt((2 + 6) / 3.0 * (1 / 2.0 + 1 / 3.0)), 1e-12);
    difference = significance_difference(first, second, 2);
    assert_near(difference.mean, 6, 1e-12);
    assert_int_equal(difference.degrees, 7);
    assert_near(difference.standard_error, sqrt((2 + 6 + 16) / 7.0 * (1 / 2.0 + 1 / 3.0)), 1e-12);
}

static void holm_steps_down_and_keeps_the_order(void **state)
{
    (void)state;
    double p_values[] = { 0.04, 0.001, 0.03, 0.9 };
    const double expected[] = { 0.09, 0.004, 0.09, 0.9 };
    significance_adjust(p_values, 4);
    for (size_t i = 0; i < 4; i++)
        assert_near(p_values[i], expected[i], 1e-12);
}

int main(void)
{
    const struct CMUnitTest tests[] = { cmocka_unit_test(the_tail_is_the_integral_of_the_density),
                                        cmocka_unit_test(the_prior_only_raises_the_variance),
                                        cmocka_unit_test(holm_steps_down_and_keeps_the_order) };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
