// Reads everyday decimals without musl's general method, which takes many steps in `long double`,
// and that is computed in software here.

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

enum { EXACT_DIGITS = 15 };

double __strtod_in_full(const char *text, char **end);
long double __strtold_in_full(const char *text, char **end);

// Both parts are exact as doubles, so one division rounds correctly.
typedef struct {
    double digits, divisor;
} Decimal;

static bool read_decimal(const char *text, char **end, Decimal *decimal) {
    while (*text == ' ' || *text == '\t') {
        text++;
    }
    const char *at = text + (*text == '-' || *text == '+');
    int64_t digits = 0;
    int count = 0;
    double divisor = 1;
    for (bool past_point = false; count <= EXACT_DIGITS; at++) {
        if (*at >= '0' && *at <= '9') {
            digits = (digits * 10) + (*at - '0');
            divisor *= past_point ? 10 : 1;
            count++;
        } else if (*at == '.' && !past_point) {
            past_point = true;
        } else {
            break;
        }
    }
    if (!count || count > EXACT_DIGITS || (*at | ' ') == 'e' || (*at | ' ') == 'x') {
        return false;
    }
    if (end) {
        *end = (char *)at;
    }
    *decimal = (Decimal){*text == '-' ? -(double)digits : (double)digits, divisor};
    return true;
}

double strtod(const char *restrict text, char **restrict end) {
    Decimal decimal;
    return read_decimal(text, end, &decimal) ? decimal.digits / decimal.divisor
                                             : __strtod_in_full(text, end);
}

long double strtold(const char *restrict text, char **restrict end) {
    Decimal decimal;
    if (!read_decimal(text, end, &decimal)) {
        return __strtold_in_full(text, end);
    }
    return decimal.divisor == 1 ? decimal.digits : (long double)decimal.digits / decimal.divisor;
}
