#include "record/rules/template.h"

#include <strings.h>

#include "base/units.h"
#include "calls/key/tokens.h"

bool template_put_plain(struct buf *out, const struct argument *argument, const struct value *value)
{
	if (value->state != VALUE_PRESENT)
		return false;
	if (argument->type == TYPE_STR)
		buf_put(out, value->bytes, value->size);
	else if (value_type_is_buffer(argument->type))
		buf_hex_bytes(out, value->bytes, value->size);
	else if (value_type_is_float(argument->type))
		buf_printf(out, "%g", value->f);
	else if (label_put(out, argument, value))
		return true;
	else if (value_type_is_signed(argument->type))
		buf_signed(out, value->s);
	else if (argument->type >= TYPE_X8 && argument->type != TYPE_BOOL)
		buf_hex(out, value->u);
	else
		buf_unsigned(out, value->u);
	return true;
}

bool template_put_value(struct buf *out, const struct piece *piece, const struct argument *argument,
			const struct value *value)
{
	if (piece->kind == PIECE_PLAIN)
		return template_put_plain(out, argument, value);
	if (value->state != VALUE_PRESENT || !value_type_is_integer(argument->type))
		return false;
	if (piece->kind == PIECE_ENUM)
		return label_put(out,
				 &(struct argument){ argument->name, argument->type,
						     &piece->enumeration->labels },
				 value);
	if (piece->kind == PIECE_SIZE)
		buf_puts(out, format_size(value->u * piece->factor).text);
	/* Five characters of six bits each, the first one lowest, counted from '0'. */
	for (int shift = 0; piece->kind == PIECE_SIXBIT && shift < 30; shift += 6)
		buf_putc(out, (char)('0' + (value->u >> shift & 0x3f)));
	return true;
}

static bool is_keyword(struct word token, const char *keyword)
{
	return token.size == strlen(keyword) && strncasecmp(token.text, keyword, token.size) == 0;
}

/*
 * Moves past the next statement that is not empty. A semicolon ends it, but not in parentheses or
 * in the body of an SQL function, from BEGIN ATOMIC to END.
 */
static struct word take_statement(struct scan *scan)
{
	struct word statement = { 0 }, previous = word_of("");
	long brackets = 0, bodies = 0;

	while (scan->at < scan->end) {
		struct word token = { .text = scan->at };

		if (scan_token(scan) == TOKEN_GAP)
			continue;
		token.size = (size_t)(scan->at - token.text);
		if (*token.text == ';' && brackets <= 0 && !bodies) {
			if (statement.text)
				break;
			continue;
		}
		brackets += (*token.text == '(') - (*token.text == ')');
		if (is_keyword(previous, "begin") && is_keyword(token, "atomic"))
			bodies++;
		else if (bodies)
			bodies += is_keyword(token, "case") - is_keyword(token, "end");
		statement.text = statement.text ? statement.text : token.text;
		statement.size = (size_t)(scan->at - statement.text);
		previous = token;
	}
	return statement;
}

/* A text of just one statement has no parts to tell apart. */
static bool put_statement(struct buf *out, struct slot *slot, bool *is_cut)
{
	const char *text = buf_text(&slot->text);
	struct scan scan =
		scan_start(text + slot->taken, slot->text.size - slot->taken, slot->is_cut);
	struct word statement = take_statement(&scan);
	bool is_first = !slot->taken;

	slot->taken = (size_t)(scan.at - text);
	*is_cut |= slot->is_cut && scan.at == scan.end;
	buf_put(out, statement.text, statement.size);
	return statement.text && (!is_first || slot->is_cut || take_statement(&scan).text);
}

bool template_put_slot(struct buf *out, const struct piece *piece, struct slot *slot, bool *is_cut)
{
	if (!slot->is_set)
		return false;
	if (piece->kind == PIECE_STATEMENT)
		return put_statement(out, slot, is_cut);
	buf_put(out, slot->text.data, slot->text.size);
	*is_cut |= slot->is_cut;
	return true;
}
