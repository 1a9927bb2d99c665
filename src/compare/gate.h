/* One condition of `whorl compare --fail-if`, which gates a CI job. */
#pragma once

#include "compare/variant.h"

enum gate_kind {
	GATE_LEVEL,
	GATE_CHANGE,
	GATE_RELATIVE_CHANGE,
	GATE_DISTANCE,
	GATE_NEW_FINDING,
};

struct gate {
	const char *text;
	enum gate_kind kind;
	struct condition condition;
	int measure;
	double amount;
};

typedef ARRAY(struct gate) gate_list;

struct gate_result {
	const struct gate *gate;
	bool has_failed;
	char *reason; /* owned */
};

bool gate_parse(struct gate *gate, const char *text, measure_list *measures, struct error *error);
/* A gate that cannot be evaluated fails. */
struct gate_result gate_evaluate(const struct gate *gate, const struct variant *before,
				 const struct variant *after);
