/* Quantities as people read them. Each result lasts until the end of the caller's block. */
#pragma once

#define KIB 0x1p10
#define MIB 0x1p20
#define GIB 0x1p30
#define HOUR_S 3600

#define UNITS_TEXT_BYTES 32

enum unit {
	UNIT_OF_NUMBER,
	UNIT_OF_SECONDS,
	UNIT_OF_BYTES,
	UNIT_OF_SHARE,
	UNIT_OF_JOULES,
};

#define BYTES_TEXT(bytes) units_bytes((char[UNITS_TEXT_BYTES]){0}, bytes)
#define COUNT_TEXT(count) units_count((char[UNITS_TEXT_BYTES]){0}, count)
#define SECONDS_TEXT(seconds) units_seconds((char[UNITS_TEXT_BYTES]){0}, seconds)
#define SHARE_TEXT(share) units_share((char[UNITS_TEXT_BYTES]){0}, share)
#define UTC_TEXT(unix_s) units_utc((char[UNITS_TEXT_BYTES]){0}, unix_s)
#define UNIT_TEXT_OF(unit, value) unit_show((char[UNITS_TEXT_BYTES]){0}, unit, value)
#define PLURAL(count) ((count) == 1 ? "" : "s")

const char *units_bytes(char text[UNITS_TEXT_BYTES], double bytes);
/* As in 1,234,567. It is for sentences; programs read the numbers in tables. */
const char *units_count(char text[UNITS_TEXT_BYTES], double count);
const char *units_seconds(char text[UNITS_TEXT_BYTES], double seconds);
const char *units_share(char text[UNITS_TEXT_BYTES], double share);
/* As in 2025-01-31T12:00:00Z. */
const char *units_utc(char text[UNITS_TEXT_BYTES], double unix_s);
/* NAN is "-". */
const char *unit_show(char *text, enum unit unit, double value);
