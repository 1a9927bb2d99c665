/*
 * Parses quantities as people and other tools write them. Each function returns NAN for other text,
 * for a negative number, and for digits in groups, which are ambiguous. A decimal comma is
 * accepted.
 */
#pragma once

double quantity_number(const char *text);
/* As in 8, or Slurm's 2K for 2,048. */
double quantity_count(const char *text);
/* As in 97.5 or 97.5%. */
double quantity_percent(const char *text);
/* As in 8.9 MB, 512K, 4000Mn or 2GiB, all powers of 1,024. A bare number is in `unit_bytes`. */
double quantity_bytes(const char *text, double unit_bytes);
/* As in 1h 2m 3s, 524ms, 2-12:00:00 or 01:02.5 (minutes first). A bare number is in `unit_s`. */
double quantity_seconds(const char *text, double unit_s);
