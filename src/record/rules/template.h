/* Writes the parts of a "derive" line's template. Each is false if it has no value to give. */
#pragma once

#include "record/rules/memory.h"
#include "select/signature/rule.h"

/* A text as it is, a number by its name if it has one. */
bool template_put_plain(struct buf *out, const struct argument *argument,
			const struct value *value);
/* The same in the piece's format. */
bool template_put_value(struct buf *out, const struct piece *piece, const struct argument *argument,
			const struct value *value);
bool template_put_slot(struct buf *out, const struct piece *piece, struct slot *slot, bool *is_cut);
