/* Applies the rules that read the fingerprint, and adds to its `findings`. */
#pragma once

#include "model/fingerprint.h"

/* Call this after the rules for files, because one rule here subtracts the cost of one of them. */
void findings_add_for_time(struct fingerprint *fingerprint);
/* Call this last. It puts what killed the job first, however short the job was. */
void findings_add_failure(struct fingerprint *fingerprint);
