/* What add, remove and cleanup say of a persistent probe. */
#pragma once

#include "reconcile/persistent.h"

/* A line on standard output. */
void print_persistent(const char *verb, const struct ledger_record *record);
/* The same, as an observer. */
void print_persistent_change(void *context, enum persistent_change change,
			     const struct ledger_record *record);
