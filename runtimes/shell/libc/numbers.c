// Reads everyday decimals without musl's `long double`, which is computed in software here.

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

enum { EXACT_DIGITS = 15 };

double __strtod_in_full(const char *text, char **end);

// Both the digits and the power of ten are exact as doubles, so one division rounds correctly.
double strtod(const char *restrict text, char **restrict end) {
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
        return __strtod_in_full(text, end);
    }
    if (end) {
        *end = (char *)at;
    }
    return (*text == '-' ? -(double)digits : (double)digits) / divisor;
}
