#include "schedule/zone_rule.h"

#include "base/text.h"
#include "schedule/calendar.h"

struct cursor {
    const char *at, *end;
    bool failed;
};

static bool peek(const struct cursor *in, char least, char most)
{
    return in->at < in->end && *in->at >= least && *in->at <= most;
}

static bool take(struct cursor *in, char c)
{
    bool there = peek(in, c, c);
    in->at += there;
    return there;
}

static void expect(struct cursor *in, char c)
{
    in->failed |= !take(in, c);
}

static int read_number(struct cursor *in, int least, int most)
{
    int value = 0;
    in->failed |= !peek(in, '0', '9');
    while (peek(in, '0', '9') && value <= most)
        value = value * 10 + *in->at++ - '0';
    in->failed |= value < least || value > most;
    return value;
}

static int32_t read_time(struct cursor *in, int most_hours)
{
    bool negative = !take(in, '+') && take(in, '-');
    int32_t seconds = read_number(in, 0, most_hours) * 3600;
    for (int unit = 60; unit > 0 && take(in, ':'); unit /= 60)
        seconds += read_number(in, 0, 59) * unit;
    return negative ? -seconds : seconds;
}

static void skip_name(struct cursor *in)
{
    const char *first = in->at;
    if (take(in, '<')) {
        while (in->at < in->end && *in->at != '>')
            in->at++;
        expect(in, '>');
    } else {
        while (peek(in, 'A', 'Z') || peek(in, 'a', 'z'))
            in->at++;
    }
    in->failed |= in->at == first;
}

static struct zone_change read_change(struct cursor *in)
{
    struct zone_change change = {.form = 'D', .time = 2 * 3600};
    expect(in, ',');
    if (take(in, 'M')) {
        change.form = 'M';
        change.month = read_number(in, 1, 12);
        expect(in, '.');
        change.week = read_number(in, 1, 5);
        expect(in, '.');
        change.day = read_number(in, 0, 6);
    } else if (take(in, 'J')) {
        change.form = 'J';
        change.day = read_number(in, 1, 365);
    } else {
        change.day = read_number(in, 0, 365);
    }
    if (take(in, '/'))
        change.time = read_time(in, 167);
    return change;
}

bool zone_rule_parse(struct bytes text, struct zone_rule *out)
{
    struct cursor in = {text.data, text.data + text.size, false};
    skip_name(&in);
    *out = (struct zone_rule){.standard = -read_time(&in, 24)}; /* POSIX counts west. */
    out->changes = in.at < in.end;
    if (out->changes) {
        skip_name(&in);
        out->summer = peek(&in, ',', ',') ? out->standard + 3600 : -read_time(&in, 24);
        out->to_summer = read_change(&in);
        out->to_standard = read_change(&in);
    }
    return !in.failed && in.at == in.end;
}

static int64_t change_day(const struct zone_change *change, int year)
{
    if (change->form == 'J' && change->day >= 60)
        return date_to_days((struct date){year, 3, 1}) + change->day - 60;
    if (change->form != 'M')
        return date_to_days((struct date){year, 1, 1}) + change->day - (change->form == 'J');
    int64_t first = date_to_days((struct date){year, change->month, 1});
    int64_t day = first + (change->day - calendar_weekday(first) + 7) % 7 + (change->week - 1) * 7;
    return date_from_days(day).month == change->month ? day : day - 7; /* Week 5 is the last. */
}

struct zone_span zone_rule_span(const struct zone_rule *rule, int64_t unix_s)
{
    struct zone_span span = {-NEVER, NEVER, rule->standard};
    int this_year = date_from_days(calendar_day(unix_s)).year;
    /* A change can fall a week outside its own year, so the nearest ones are among these. */
    for (int year = this_year - 2; year <= this_year + 2 && rule->changes; year++) {
        for (int summer = 1; summer >= 0; summer--) {
            const struct zone_change *change = summer ? &rule->to_summer : &rule->to_standard;
            int64_t at = change_day(change, year) * DAY_S + change->time - (summer ? rule->standard : rule->summer);
            if (at > unix_s) {
                span.end = min64(span.end, at);
            } else if (at >= span.start) {
                span.start = at;
                span.offset = summer ? rule->summer : rule->standard;
            }
        }
    }
    return span;
}
