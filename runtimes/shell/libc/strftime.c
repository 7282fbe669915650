// Adds glibc's conversions, flags and widths to musl's strftime, which gives nothing for them.

#include <ctype.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { MAX_FIELD = 64 };

size_t __plain_strftime(char *text, size_t size, const char *format, const struct tm *time);

typedef struct {
    char padding;
    bool to_upper, swaps_case;
    size_t width;
    char letter;
} Conversion;

static const char *parse(const char *format, Conversion *conversion) {
    for (; *format && strchr("_-0^#", *format); format++) {
        conversion->to_upper |= *format == '^';
        conversion->swaps_case |= *format == '#';
        if (strchr("_-0", *format)) {
            conversion->padding = *format;
        }
    }
    char *end = (char *)format;
    conversion->width = isdigit(*format) ? strtoul(format, &end, 10) : 0;
    end += *end == 'E' || *end == 'O';
    conversion->letter = *end;
    return end + (*end != '\0');
}

static bool is_one_of(const Conversion *conversion, const char *letters) {
    return conversion->letter && strchr(letters, conversion->letter);
}

static bool plain_field(char *field, const Conversion *conversion, const struct tm *time) {
    static const char RENAMED[] = "kHlIPp";
    // musl gives no name for a zone that it did not look up itself.
    if (conversion->letter == 'Z') {
        tzset();
        strlcpy(field, time->tm_zone ?: tzname[time->tm_isdst > 0], MAX_FIELD);
        return true;
    }
    char format[] = {'%', conversion->letter, '\0'};
    if (is_one_of(conversion, "klP")) {
        format[1] = strchr(RENAMED, conversion->letter)[1];
    }
    return conversion->letter && __plain_strftime(field, MAX_FIELD, format, time);
}

static void set_case(char *field, const Conversion *conversion) {
    const bool to_lower =
        conversion->letter == 'P' || (conversion->swaps_case && is_one_of(conversion, "pZ"));
    const bool to_upper =
        conversion->to_upper || (conversion->swaps_case && is_one_of(conversion, "aAbBh"));
    for (; *field && (to_lower || to_upper); field++) {
        *field = (char)(to_lower ? tolower(*field) : toupper(*field));
    }
}

// Takes off a number's own padding, and leaves in `conversion` what is to be put in its place.
static const char *unpadded(const char *field, Conversion *conversion) {
    if (!is_one_of(conversion, "CdegGHIjklmMSuUVwWyY")) {
        return field;
    }
    if (conversion->padding != '-' && conversion->width < strlen(field)) {
        conversion->width = strlen(field);
    }
    if (!conversion->padding) {
        conversion->padding = is_one_of(conversion, "ekl") ? '_' : '0';
    }
    while (field[1] && strchr("0 +", *field)) {
        field++;
    }
    return field;
}

size_t strftime(char *restrict text, size_t size, const char *restrict format,
                const struct tm *restrict time) {
    size_t length = 0;
    while (*format) {
        char field[MAX_FIELD];
        Conversion conversion = {0};
        const char *part = format;
        format = *format == '%' ? parse(format + 1, &conversion) : strchrnul(format, '%');
        size_t count = format - part;
        if (plain_field(field, &conversion, time)) {
            set_case(field, &conversion);
            part = unpadded(field, &conversion);
            count = strlen(part);
        }
        const size_t padding = conversion.width > count ? conversion.width - count : 0;
        if (padding + count >= size - length) {
            return 0;
        }
        memset(text + length, conversion.padding == '0' ? '0' : ' ', padding);
        memcpy(text + length + padding, part, count);
        length += padding + count;
    }
    if (size) {
        text[length] = '\0';
    }
    return length;
}
