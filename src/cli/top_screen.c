#include "cli/top_screen.h"

#include <curses.h>
#include <wchar.h>

#include "base/escape.h"
#include "base/units.h"
#include "cli/output.h"
#include "cli/terminal.h"
#include "views/print/explain.h"
#include "views/print/parts.h"

#define MESSAGES_MAX 100
#define KEY_ESCAPE 27
#define CUT_MARK "..."

static const enum order orders[] = { ORDER_BUSY, ORDER_COUNT, ORDER_P50,
				     ORDER_P99,	 ORDER_MAX,   ORDER_RUNNING };

struct top_screen {
	struct terminal *terminal;
	struct top_interval *shown;  /* or NULL */
	struct top_interval *newest; /* held back while the screen stands still; or NULL */
	size_t order;		     /* in `orders` */
	size_t chosen, first;	     /* rows: the one under the cursor, and the one at the top */
	bool is_paused, is_open;
	struct buf line;
	struct writer writer;
	int y;

	struct message {
		enum notice_level level;
		char *text;
	} messages[MESSAGES_MAX]; /* the newest ones, as a ring */
	size_t message_count;
};

/* Passes as much of the text as fits into the columns, and returns the rest. */
static const char *fit(const char *text, int columns, bool draws)
{
	while (*text) {
		wchar_t character;
		int size = mbtowc(&character, text, MB_CUR_MAX);
		int width = size > 0 ? wcwidth(character) : -1;

		if (abs(width) > columns)
			break;
		if (draws && width < 0)
			addch('?');
		else if (draws)
			addnstr(text, size);
		columns -= abs(width);
		text += MAX(size, 1);
	}
	return text;
}

/* Draws screen->line on at most so many lines, and empties it. */
static void draw_lines(struct top_screen *screen, int most, attr_t style)
{
	const char *text = buf_text(&screen->line);
	int last = MIN(screen->y + most, LINES) - 1;

	attrset(style);
	while (screen->y <= last) {
		mvhline(screen->y, 0, ' ' | style, COLS);
		if (screen->y == last && *fit(text, COLS, false)) {
			fit(text, COLS - (int)strlen(CUT_MARK), true);
			fit(CUT_MARK, COLS, true);
		} else {
			text = fit(text, COLS, true);
		}
		screen->y++;
		if (!*text)
			break;
	}
	screen->line.size = 0;
}

static struct writer *start_writing(struct top_screen *screen)
{
	writer_release(&screen->writer);
	screen->writer = (struct writer){ .width = (size_t)COLS, .tight = true };
	return &screen->writer;
}

/* Draws what the writer has, down to a line, with one of its lines set off. Takes the error. */
static void draw_written(struct top_screen *screen, struct sdt_error *error, int bottom, int chosen)
{
	const char *text = error ? error->message : buf_text(&screen->writer.output.buf);

	for (int i = 0; *text && screen->y < bottom; i++) {
		size_t size = strcspn(text, "\n");

		buf_put(&screen->line, text, size);
		draw_lines(screen, 1,
			   i == chosen		  ? A_REVERSE
			   : i || screen->is_open ? A_NORMAL
						  : A_BOLD);
		text += size + (text[size] == '\n');
	}
	error_free(error);
}

/* What runs and what blocks stands at the bottom, and takes up to half of the screen. */
static void draw_table(struct top_screen *screen, int bottom)
{
	struct top_interval *shown = screen->shown;
	struct sdt_error *error =
		top_troubles(start_writing(screen), shown, (size_t)MAX(LINES / 4 - 1, 1));
	int top = screen->y, table_end = bottom;
	size_t room, end;

	for (const char *at = buf_text(&screen->writer.output.buf); (at = strchr(at, '\n')); at++)
		table_end -= table_end > LINES / 2 - 1;
	screen->y = table_end;
	draw_written(screen, error, bottom, -1);
	screen->y = top;
	room = (size_t)MAX(table_end - top - 2, 1);
	screen->chosen = MIN(screen->chosen, MAX(shown->rows.count, (size_t)1) - 1);
	screen->first = MIN(MAX(screen->first + room, screen->chosen + 1) - room, screen->chosen);
	end = MIN(shown->rows.count, screen->first + room);
	error = top_table(start_writing(screen), shown, screen->first, end - screen->first);
	draw_written(screen, error, bottom, (int)(screen->chosen - screen->first) + 1);
	if (end < shown->rows.count)
		buf_printf(&screen->line, "... and %zu more keys", shown->rows.count - end);
	else if (!shown->rows.count)
		buf_puts(&screen->line, "no calls in this interval");
	if (screen->y < table_end)
		draw_lines(screen, 1, A_DIM);
}

static struct sdt_error *explain_row(struct writer *writer, const struct trace_header *header,
				     const struct figures *figures)
{
	for (enum call_list list = LIST_SLOWEST; list <= LIST_RUNNING; list++) {
		if (figures->lists[list].count)
			writer_title(writer, list == LIST_SLOWEST ? "SLOWEST CALLS" : "RUNNING");
		vec_each(slow, &figures->lists[list])
			TRY(explain_call(writer, header, slow->call));
	}
	return NULL;
}

static void draw_open_row(struct top_screen *screen, int bottom)
{
	const struct trace_header *header = screen->shown->header;
	struct node *row = screen->shown->rows.items[screen->chosen];

	top_name(&screen->line, row);
	draw_lines(screen, MAX(LINES / 3, 1), A_BOLD);
	parts_text(&screen->line, &row->figures.parts.shares, header->has_waits, 2 * (size_t)COLS);
	draw_lines(screen, 2, A_NORMAL);
	hot_text(&screen->line, &row->figures.parts, TOP_SLOWEST);
	if (screen->line.size)
		draw_lines(screen, 2, A_NORMAL);
	draw_written(screen, explain_row(start_writing(screen), header, &row->figures), bottom, -1);
}

static void draw_footer(struct top_screen *screen, int y)
{
	const struct message *last = &screen->messages[(screen->message_count - 1) % MESSAGES_MAX];

	screen->y = y;
	if (screen->message_count && last->text) {
		buf_puts(&screen->line, last->level == NOTICE_WARNING ? "warning: " : "");
		escape_terminal(&screen->line, last->text, strlen(last->text));
		draw_lines(screen, 1, A_BOLD);
	}
	screen->y = LINES - 1;
	if (screen->is_open)
		buf_puts(&screen->line, "Enter back  q quit");
	else
		buf_printf(&screen->line, "s sort (by %s)  %s  Enter slowest calls  q quit",
			   order_name(orders[screen->order]),
			   screen->is_paused ? "p go on (PAUSED)" : "p pause");
	draw_lines(screen, 1, A_REVERSE);
}

/* The first line is always that of the newest interval, so that a pause hides no loss. */
static void draw(struct top_screen *screen)
{
	int bottom = LINES - (screen->message_count ? 2 : 1);

	erase();
	screen->y = 0;
	if (screen->shown)
		top_summary(&screen->line, screen->newest ? screen->newest : screen->shown);
	else
		buf_puts(&screen->line, "waiting for the first interval");
	draw_lines(screen, 1, A_NORMAL);
	if (screen->is_open)
		draw_open_row(screen, bottom);
	else if (screen->shown)
		draw_table(screen, bottom);
	if (bottom > 0)
		draw_footer(screen, bottom);
	refresh();
}

static void catch_up(struct top_screen *screen)
{
	if (screen->newest && (!screen->shown || (!screen->is_paused && !screen->is_open))) {
		top_interval_auto_free(&screen->shown);
		screen->shown = TAKE(screen->newest);
	}
	if (screen->shown && !screen->is_open)
		error_free(nodes_rank(&screen->shown->rows, orders[screen->order], SIZE_MAX));
	draw(screen);
}

void top_screen_show(struct top_screen *screen, struct top_interval *interval)
{
	top_interval_auto_free(&screen->newest);
	screen->newest = interval;
	/* A launched command may have written over the screen. */
	redrawwin(stdscr);
	catch_up(screen);
}

void top_screen_say(struct top_screen *screen, enum notice_level level, const char *text)
{
	struct message *message = &screen->messages[screen->message_count++ % MESSAGES_MAX];

	free(message->text);
	*message = (struct message){ level, strdup(text) };
	draw(screen);
}

static void obey(struct top_screen *screen, int key)
{
	if (key == '\n' || key == '\r' || key == KEY_ENTER)
		screen->is_open = !screen->is_open && screen->shown && screen->shown->rows.count;
	else if (key == KEY_ESCAPE || key == KEY_LEFT)
		screen->is_open = false;
	if (screen->is_open)
		return;
	if (key == 's')
		screen->order = (screen->order + 1) % ARRAY_SIZE(orders);
	else if (key == 'p' || key == ' ')
		screen->is_paused = !screen->is_paused;
	else if (key == KEY_DOWN || key == 'j')
		screen->chosen++;
	else if ((key == KEY_UP || key == 'k') && screen->chosen)
		screen->chosen--;
}

bool top_screen_listen(struct top_screen *screen)
{
	for (int key; (key = getch()) != ERR;) {
		if (key == 'q' || key == 'Q')
			return false;
		obey(screen, key);
		catch_up(screen);
	}
	return true;
}

struct sdt_error *top_screen_open(struct top_screen **screen)
{
	AUTO_PTR(top_screen) made = calloc(1, sizeof(*made));

	TRY_ALLOC(made);
	TRY(terminal_open(&made->terminal));
	draw(made);
	*screen = TAKE(made);
	return NULL;
}

void top_screen_close(struct top_screen *screen)
{
	size_t count = screen->message_count, first = count - MIN(count, (size_t)MESSAGES_MAX);

	terminal_auto_free(&screen->terminal);
	if (first)
		say("%s earlier messages are not shown", format_count(first).text);
	for (size_t i = first; i < count; i++) {
		struct message *message = &screen->messages[i % MESSAGES_MAX];

		if (message->text)
			notify(&say_notifier, message->level, "%s", message->text);
		free(message->text);
	}
	top_interval_auto_free(&screen->shown);
	top_interval_auto_free(&screen->newest);
	buf_release(&screen->line);
	writer_release(&screen->writer);
	free(screen);
}
