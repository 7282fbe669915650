// strptime as glibc has it. musl's lacks %z, %F and %s, and makes no date from a day of the year.

#include <ctype.h>
#include <langinfo.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { UNSET = -1, BASE_YEAR = 1900, FIRST_SHORT_YEAR = 69 };

// The fields whose meaning depends on others, which may come later.
typedef struct {
    int century, short_year, short_hour, is_afternoon, weekday, day_of_year;
    // Weeks that begin on Sunday, and on Monday.
    int week[2];
    bool has_date, has_month_and_day;
} Pending;

static const char *skip_spaces(const char *text) {
    return text + strspn(text, " \t\n\v\f\r");
}

static const char *number(const char *text, int lowest, int highest, int base, int *field) {
    text = skip_spaces(text);
    if (!isdigit(*text)) {
        return NULL;
    }
    int value = 0;
    for (int digits = highest; digits && isdigit(*text) && value * 10 <= highest; digits /= 10) {
        value = (value * 10) + (*text++ - '0');
    }
    *field = value - base;
    return value >= lowest && value <= highest ? text : NULL;
}

// Each list of whole names comes after that of their short forms, and is tried first.
static const char *name(const char *text, nl_item first, int count, int lists, int *field) {
    for (int at = (lists * count) - 1; at >= 0; at--) {
        const char *candidate = nl_langinfo(first + at);
        if (!strncasecmp(text, candidate, strlen(candidate))) {
            *field = at % count;
            return text + strlen(candidate);
        }
    }
    return NULL;
}

static const char *offset(const char *text, struct tm *time) {
    text = skip_spaces(text);
    const char sign = *text++;
    int hours = 0;
    int minutes = 0;
    if (sign != 'Z') {
        if ((sign != '+' && sign != '-') || !isdigit(text[0]) || !isdigit(text[1])) {
            return NULL;
        }
        text = number(text, 0, 99, 0, &hours);
        text += *text == ':' && isdigit(text[1]);
        if (isdigit(*text)) {
            text = isdigit(text[1]) ? number(text, 0, 59, 0, &minutes) : NULL;
        }
    }
    time->tm_gmtoff = (sign == '-' ? -60L : 60L) * (hours * 60 + minutes);
    return text;
}

static const char *seconds(const char *text, struct tm *time) {
    char *end = NULL;
    const time_t value = strtoll(text, &end, 10);
    return isdigit(*text) && localtime_r(&value, time) ? end : NULL;
}

static const char *expansion(char letter) {
    switch (letter) {
    case 'c':
        return "%a %b %e %T %Y";
    case 'D':
    case 'x':
        return "%m/%d/%y";
    case 'F':
        return "%Y-%m-%d";
    case 'r':
        return "%I:%M:%S %p";
    case 'R':
        return "%H:%M";
    case 'T':
    case 'X':
        return "%H:%M:%S";
    case 'n':
    case 't':
        return " ";
    default:
        return NULL;
    }
}

static const char *field(const char *text, char letter, struct tm *time, Pending *pending) {
    int ignored = 0;
    pending->has_date |= letter && strchr("bBCdehmyY", letter);
    pending->has_month_and_day |= letter == 'd' || letter == 'e';
    switch (letter) {
    case 'a':
    case 'A':
        return name(text, ABDAY_1, 7, 2, &pending->weekday);
    case 'b':
    case 'B':
    case 'h':
        return name(text, ABMON_1, 12, 2, &time->tm_mon);
    case 'C':
        return number(text, 0, 99, 0, &pending->century);
    case 'd':
    case 'e':
        return number(text, 1, 31, 0, &time->tm_mday);
    case 'g':
    case 'V':
        return number(text, 0, 99, 0, &ignored);
    case 'G':
        return number(text, 0, 9999, 0, &ignored);
    case 'H':
    case 'k':
        return number(text, 0, 23, 0, &time->tm_hour);
    case 'I':
    case 'l':
        return number(text, 1, 12, 0, &pending->short_hour);
    case 'j':
        return number(text, 1, 366, 1, &pending->day_of_year);
    case 'm':
        return number(text, 1, 12, 1, &time->tm_mon);
    case 'M':
        return number(text, 0, 59, 0, &time->tm_min);
    case 'p':
        return name(text, AM_STR, 2, 1, &pending->is_afternoon);
    case 's':
        return seconds(text, time);
    case 'S':
        return number(text, 0, 61, 0, &time->tm_sec);
    case 'u':
        return number(text, 1, 7, 0, &pending->weekday);
    case 'U':
    case 'W':
        return number(text, 0, 53, 0, &pending->week[letter == 'W']);
    case 'w':
        return number(text, 0, 6, 0, &pending->weekday);
    case 'y':
        return number(text, 0, 99, 0, &pending->short_year);
    case 'Y':
        return number(text, 0, 9999, BASE_YEAR, &time->tm_year);
    case 'z':
        return offset(text, time);
    case 'Z':
        text = skip_spaces(text);
        return text + strcspn(text, " \t\n\v\f\r");
    case '%':
        return *text == '%' ? text + 1 : NULL;
    default:
        return NULL;
    }
}

static const char *parse(const char *text, const char *format, struct tm *time, Pending *pending) {
    for (; text && *format; format++) {
        if (isspace(*format)) {
            text = skip_spaces(text);
        } else if (*format != '%') {
            text = *text == *format ? text + 1 : NULL;
        } else {
            format += 1 + strspn(format + 1, "_-^#0123456789EO");
            text = expansion(*format) ? parse(text, expansion(*format), time, pending)
                                      : field(text, *format, time, pending);
        }
    }
    return text;
}

static struct tm normalized(int year, int month, int day) {
    struct tm date = {.tm_year = year, .tm_mon = month, .tm_mday = day};
    (void)timegm(&date);
    return date;
}

static void settle_date(struct tm *time, Pending *pending) {
    for (int first = 0; first < 2 && pending->weekday != UNSET; first++) {
        if (pending->week[first] != UNSET && pending->day_of_year == UNSET) {
            const int new_year = normalized(time->tm_year, 0, 1).tm_wday;
            pending->day_of_year = ((7 - new_year + first) % 7) + ((pending->week[first] - 1) * 7) +
                                   ((pending->weekday - first + 7) % 7);
        }
    }
    if (pending->day_of_year != UNSET && pending->has_date && !pending->has_month_and_day) {
        const struct tm date = normalized(time->tm_year, 0, pending->day_of_year + 1);
        time->tm_mon = date.tm_mon;
        time->tm_mday = date.tm_mday;
    }
    if (pending->has_date) {
        const struct tm first = normalized(time->tm_year, time->tm_mon, 1);
        time->tm_wday = (first.tm_wday + time->tm_mday + 6) % 7;
        time->tm_yday = first.tm_yday + time->tm_mday - 1;
    }
    time->tm_wday = pending->weekday == UNSET ? time->tm_wday : pending->weekday % 7;
    time->tm_yday = pending->day_of_year == UNSET ? time->tm_yday : pending->day_of_year;
}

char *strptime(const char *restrict text, const char *restrict format, struct tm *restrict time) {
    Pending pending = {UNSET, UNSET, UNSET, false, UNSET, UNSET, {UNSET, UNSET}, false, false};
    const char *end = parse(text, format, time, &pending);
    if (!end) {
        return NULL;
    }
    if (pending.short_hour != UNSET) {
        time->tm_hour = (pending.short_hour % 12) + (pending.is_afternoon * 12);
    }
    if (pending.century != UNSET) {
        const int year = pending.short_year == UNSET ? 0 : pending.short_year;
        time->tm_year = (pending.century * 100) + year - BASE_YEAR;
    } else if (pending.short_year != UNSET) {
        time->tm_year = pending.short_year + (pending.short_year < FIRST_SHORT_YEAR ? 100 : 0);
    }
    settle_date(time, &pending);
    return (char *)end;
}
