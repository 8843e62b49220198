#include "results/units.h"

#include <inttypes.h>
#include <math.h>

/* Three significant digits, in the largest unit that keeps the number at 1 or above. */
static struct amount scaled(double value, double step, const char *const *words, const char *suffix)
{
    struct amount amount;
    size_t word = 0;
    for (; words[word + 1] && fabs(value) >= 999.5; word++)
        value /= step;
    int decimals = word == 0 || fabs(value) >= 99.95 ? 0 : fabs(value) >= 9.995 ? 1 : 2;
    g_snprintf(amount.text, sizeof amount.text, "%.*f %s%s", decimals, value, words[word], suffix);
    return amount;
}

static struct amount separated(int64_t value)
{
    struct amount amount = { "" };
    char digits[24];
    int size = g_snprintf(digits, sizeof digits, "%" PRId64, value);
    char *out = amount.text;
    for (int i = 0; i < size; i++) {
        if (i > (value < 0) && (size - i) % 3 == 0)
            *out++ = ',';
        *out++ = digits[i];
    }
    return amount;
}

struct amount units_format(enum unit unit, struct value value)
{
    static const char *const times[] = { "ns", "us", "ms", "s", NULL };
    static const char *const sizes[] = { "B", "KiB", "MiB", "GiB", "TiB", NULL };
    struct amount amount = { "-" };
    double number = value_number(value);
    if (value.kind == VALUE_ABSENT)
        return amount;
    if (unit == UNIT_NS)
        return scaled(number, 1000, times, "");
    if (unit == UNIT_BYTES || unit == UNIT_BYTES_PER_S)
        return scaled(number, 1024, sizes, unit == UNIT_BYTES ? "" : "/s");
    if (unit == UNIT_COUNT && value.kind == VALUE_WHOLE)
        return separated(value.whole);
    if (unit == UNIT_TIME)
        g_snprintf(amount.text, sizeof amount.text, "%.6f s", number / 1e9);
    else if (unit == UNIT_SHARE)
        g_snprintf(amount.text, sizeof amount.text, "%.1f%%", 100 * number);
    else if (unit == UNIT_FLAG)
        g_strlcpy(amount.text, number != 0 ? "yes" : "no", sizeof amount.text);
    else if (value.kind == VALUE_WHOLE)
        g_snprintf(amount.text, sizeof amount.text, "%" PRId64, value.whole);
    else
        g_snprintf(amount.text, sizeof amount.text, "%.2f", number);
    return amount;
}

struct axis units_axis(uint64_t begin_ns, uint64_t end_ns, size_t most)
{
    static const char *const words[] = { "ns", "us", "ms", "s" };
    struct axis axis = { .step_ns = 1, .unit_ns = 1, .unit = words[0] };
    for (int step = 0; (end_ns - begin_ns) / axis.step_ns > most; step++)
        axis.step_ns = step % 3 == 1 ? axis.step_ns / 2 * 5 : axis.step_ns * 2;
    for (size_t word = 1; word < G_N_ELEMENTS(words) && end_ns / axis.unit_ns >= 1000; word++) {
        axis.unit_ns *= 1000;
        axis.unit = words[word];
    }
    axis.first_ns = (begin_ns + axis.step_ns - 1) / axis.step_ns * axis.step_ns;
    return axis;
}

struct amount units_tick(const struct axis *axis, uint64_t time_ns)
{
    struct amount amount;
    int decimals = 0;
    for (uint64_t step_ns = axis->step_ns; step_ns < axis->unit_ns; step_ns *= 10)
        decimals++;
    g_snprintf(amount.text, sizeof amount.text, "%.*f %s", decimals, (double)time_ns / (double)axis->unit_ns,
               axis->unit);
    return amount;
}

struct amount units_moment(uint64_t ns)
{
    struct amount amount;
    int size = g_snprintf(amount.text, sizeof amount.text, "%" PRIu64 ".%09" PRIu64, ns / 1000000000,
                          ns % 1000000000);
    while (amount.text[size - 1] == '0')
        size--;
    g_strlcpy(amount.text + size - (amount.text[size - 1] == '.'), "s", 2);
    return amount;
}
