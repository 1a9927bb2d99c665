/* Writes a span tree as OTLP spans. */
#pragma once

#include "formats/otlp/span_writer.h"

/* Stops early if a delivery fails, and returns false only for a damaged profile. */
bool otlp_walk(struct span_tree *tree, bool with_calls, struct span_writer *writer,
	       struct error *error);
