/* Sums over figures that may be unknown. A sum is NAN until something known is added to it. */
#pragma once

#include "model/fingerprint.h"

static inline void total_add(double *total, double amount)
{
	if (isfinite(amount))
		*total = either(*total, 0) + amount;
}

/* For sorting: the greater total comes first, and an unknown one counts as 0. */
static inline int total_order(double a, double b)
{
	return ORDER(either(b, 0), either(a, 0));
}

struct io_totals {
	double read_bytes, write_bytes, calls, time_s;
};

#define NO_IO_TOTALS ((struct io_totals){NAN, NAN, NAN, NAN})
/* Of a file system or of a busy period. */
#define IO_TOTALS_OF(load)                                                                         \
	((struct io_totals){(load)->read_bytes, (load)->write_bytes, (load)->calls, (load)->time_s})

static inline void io_totals_add(struct io_totals *totals, struct io_totals more, double share)
{
	total_add(&totals->read_bytes, share * more.read_bytes);
	total_add(&totals->write_bytes, share * more.write_bytes);
	total_add(&totals->calls, share * more.calls);
	total_add(&totals->time_s, share * more.time_s);
}
