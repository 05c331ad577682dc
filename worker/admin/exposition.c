#include "admin/exposition.h"

#include <math.h>

struct family family_start(struct buf *out, const char *name, const char *type, const char *help)
{
    buf_printf(out, "# HELP penstock_%s %s\n# TYPE penstock_%s %s\n", name, help, name, type);
    return (struct family){out, name};
}

/* To a millionth. Not by "%g", which writes a comma if the program that embeds us has set such a locale. */
static void add_number(struct buf *out, double value)
{
    double whole = 0;
    long millionths = lround(modf(fabs(value), &whole) * 1e6);
    buf_printf(out, "%s%.0f", value < 0 ? "-" : "", whole + (millionths == 1000000));
    int digits = 6;
    for (millionths %= 1000000; millionths > 0 && millionths % 10 == 0; millionths /= 10)
        digits--;
    if (millionths > 0)
        buf_printf(out, ".%0*ld", digits, millionths);
}

static void add_label(struct buf *out, char before, const char *name, const char *value)
{
    buf_printf(out, "%c%s=\"", before, name);
    for (; *value != '\0'; value++) {
        if (*value == '"' || *value == '\\' || *value == '\n')
            buf_add_char(out, '\\');
        buf_add_char(out, *value == '\n' ? 'n' : *value);
    }
    buf_add_char(out, '"');
}

static void add_sample(struct family family, const char *suffix, const char *const *labels, const char *bound,
                       double value)
{
    char before = '{';
    buf_printf(family.out, "penstock_%s%s", family.name, suffix);
    for (; labels != NULL && labels[0] != NULL; labels += 2, before = ',')
        add_label(family.out, before, labels[0], labels[1]);
    if (bound != NULL)
        add_label(family.out, before, "le", bound);
    buf_add_text(family.out, before == ',' || bound != NULL ? "} " : " ");
    add_number(family.out, value);
    buf_add_char(family.out, '\n');
}

void family_add(struct family family, const char *const *labels, double value)
{
    add_sample(family, "", labels, NULL, value);
}

void family_add_histogram(struct family family, const char *const *labels, const struct histogram *histogram)
{
    struct buf bound = {0};
    uint64_t count = 0;
    for (size_t i = 0; i <= HISTOGRAM_BOUNDS; i++) {
        buf_clear(&bound);
        if (i < HISTOGRAM_BOUNDS)
            add_number(&bound, (double)histogram_bounds_ms[i] / 1000);
        else
            buf_add_text(&bound, "+Inf");
        count += histogram->counts[i];
        add_sample(family, "_bucket", labels, bound.data, (double)count);
    }
    add_sample(family, "_sum", labels, NULL, (double)histogram->sum_ms / 1000);
    add_sample(family, "_count", labels, NULL, (double)count);
    buf_free(&bound);
}
