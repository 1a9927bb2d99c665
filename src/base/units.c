#include "base/units.h"

#include <math.h>
#include <stdio.h>
#include <time.h>

#include "base/alloc.h"

const char *units_bytes(char text[UNITS_TEXT_BYTES], double bytes)
{
	static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB"};
	size_t unit = 0;

	while (bytes >= 1023.5 && unit + 1 < COUNT_OF(units)) {
		bytes /= 1024;
		unit++;
	}
	snprintf(text, UNITS_TEXT_BYTES, "%.*f %s", unit && bytes < 9.95, bytes, units[unit]);
	return text;
}

const char *units_count(char text[UNITS_TEXT_BYTES], double count)
{
	char digits[UNITS_TEXT_BYTES * 3 / 4];
	int length = snprintf(digits, sizeof(digits), "%.0f", count), end = 0;

	if (length >= (int)sizeof(digits)) {
		snprintf(text, UNITS_TEXT_BYTES, "%.3g", count);
		return text;
	}
	for (int i = 0; i < length; i++) {
		if (i && digits[i - 1] != '-' && (length - i) % 3 == 0)
			text[end++] = ',';
		text[end++] = digits[i];
	}
	text[end] = '\0';
	return text;
}

const char *units_seconds(char text[UNITS_TEXT_BYTES], double seconds)
{
	double whole = round(seconds), minutes = round(seconds / 60);

	if (seconds == 0)
		snprintf(text, UNITS_TEXT_BYTES, "0 s");
	else if (seconds < 0.9995)
		snprintf(text, UNITS_TEXT_BYTES, "%.*f ms", seconds < 0.00995, seconds * 1000);
	else if (seconds < 99.95)
		snprintf(text, UNITS_TEXT_BYTES, "%.1f s", seconds);
	else if (whole < 3600)
		snprintf(text, UNITS_TEXT_BYTES, "%.0f min %.0f s", floor(whole / 60),
			 fmod(whole, 60));
	else
		snprintf(text, UNITS_TEXT_BYTES, "%.0f h %.0f min", floor(minutes / 60),
			 fmod(minutes, 60));
	return text;
}

const char *units_share(char text[UNITS_TEXT_BYTES], double share)
{
	if (share > 0 && share < 0.005)
		snprintf(text, UNITS_TEXT_BYTES, "<1%%");
	else
		snprintf(text, UNITS_TEXT_BYTES, "%.0f%%", share * 100);
	return text;
}

const char *units_utc(char text[UNITS_TEXT_BYTES], double unix_s)
{
	time_t moment = fmin(fmax(unix_s, 0), 0x1p40);

	strftime(text, UNITS_TEXT_BYTES, "%FT%TZ", gmtime_r(&moment, &(struct tm){0}));
	return text;
}

const char *unit_show(char *text, enum unit unit, double value)
{
	if (isnan(value))
		return "-";
	if (unit == UNIT_OF_SECONDS)
		return units_seconds(text, value);
	if (unit == UNIT_OF_BYTES)
		return units_bytes(text, value);
	if (unit == UNIT_OF_SHARE)
		return units_share(text, value);
	snprintf(text, UNITS_TEXT_BYTES, "%.*f%s",
		 value < 100 && value != floor(value) ? 1 + (value < 1) : 0, value,
		 unit == UNIT_OF_JOULES ? " J" : "");
	return text;
}
