#include <inttypes.h>

#include "select/signature/provider.h"
#include "tests/unit/unit.h"

/* Each probe as "provider:name(name:kindSIZE[length],...)". */
static void assert_reads_bytes(const char *text, size_t size, const char *expected)
{
	static const char *const kinds[] = {
		[CTYPE_UNKNOWN] = "?", [CTYPE_VOID] = "void",	[CTYPE_CHAR] = "c",
		[CTYPE_SIGNED] = "s",  [CTYPE_UNSIGNED] = "u",	[CTYPE_BOOL] = "b",
		[CTYPE_FLOAT] = "f",   [CTYPE_POINTER] = "ptr", [CTYPE_TEXT] = "text",
	};
	AUTO(providers) providers = { 0 };
	AUTO(buf) out = { 0 };

	assert_ok(providers_parse(&providers, "a.d", text, size));
	vec_each(probe, &providers.declared.probes) {
		buf_printf(&out, "%s:%s(", (*probe)->provider, (*probe)->name);
		for (int i = 0; i < (*probe)->parameter_count; i++) {
			const struct parameter *parameter = &(*probe)->parameters[i];

			buf_fill(&out, ',', i > 0);
			if (parameter->name)
				buf_printf(&out, "%s:", parameter->name);
			buf_puts(&out, kinds[parameter->type.kind]);
			if (parameter->type.size && parameter->type.kind != CTYPE_UNKNOWN)
				buf_unsigned(&out, parameter->type.size);
			if (parameter->length_position >= 0)
				buf_printf(&out, "[%d]", parameter->length_position);
		}
		buf_putc(&out, ')');
	}
	assert_string_equal(buf_text(&out), expected);
}

static void assert_reads(const char *text, const char *expected)
{
	assert_reads_bytes(text, strlen(text), expected);
}

static struct sdt_error *parse(const char *text)
{
	AUTO(providers) providers = { 0 };

	return providers_parse(&providers, "a.d", text, strlen(text));
}

TEST(c_types_are_understood)
{
	assert_reads("provider a { probe p(int, unsigned, long unsigned int n, long long, short s,"
		     "unsigned char, char, _Bool, float, double, long double, size_t); };",
		     "a:p(s4,u4,n:u,s8,s:s2,u1,c1,b1,f4,f8,?,u)");
	assert_reads(
		"provider a { probe p(const char *const k, char **, unsigned char *, string,"
		"struct s *s, enum e e, Oid, void (*done)(int, int), char n[16], ns::T *t); };",
		"a:p(k:text,ptr,ptr,text,s:ptr,e:?,?,done:ptr,n:text,t:ptr)");
	assert_reads(
		"provider a { probe p(char k[n], int n, uint8_t v[n]); probe q(void); probe r() }",
		"a:p(k:text[1],n:s4,v:ptr[1])a:q()a:r()");
}

TEST(what_surrounds_the_probes_is_handled)
{
	assert_reads(
		"#!/usr/sbin/dtrace -s\n#include <a/*.h>*/\n#pragma D option quiet\n"
		"#define Oid \\\n unsigned int // the usual\n#define bool char\n"
		"#define MAX(a, b) a\n#define Oid2 Oid\n#define self self\n"
		"typedef struct { int provider; char *b; } info_t, *info_p;\n"
		"typedef char *name_t; typedef int handler(void); struct conn;\n"
		"translator info_t <struct conn *c> { provider = \"/* }\"; };\n"
		"provider a {\n /* probe no(); */ // probe no();\n"
		"#if 0\n#ifdef X\n#else\n#endif\n probe no();\n#else\n"
		" probe gc-start(Oid2 o, bool b, name_t n, info_p i, self) : (info_t *c);\n#endif\n"
		"};\n#pragma D attributes Evolving/Evolving/ISA provider a provider\n"
		"provider b { probe q(); }",
		"a:gc-start(o:u4,b:b1,n:text,i:ptr,?)b:q()");
}

TEST(a_type_that_depends_on_a_conditional_is_unknown)
{
	assert_reads(
		"#ifdef A\n#define M int\ntypedef int T;\n#else\n#define M long\ntypedef long T;\n"
		"#endif\n#define N int\n#undef N\n#define N short\nprovider a { probe p(M, T, N); "
		"};",
		"a:p(?,?,s2)");
}

TEST(encodings_and_line_ends_make_no_difference)
{
	static const char text[] = "#define T int\r\nprovider a {\r\nprobe p(T n); // \r};";
	char wide[2 * sizeof(text)] = "\xff\xfe";

	assert_reads(text, "a:p(n:s4)");
	assert_reads("\xef\xbb\xbf#define T \\\r\nint\r\nprovider a { probe p(T\xc2\xa0n); };",
		     "a:p(n:s4)");
	for (size_t i = 0; text[i]; i++)
		wide[2 + 2 * i] = text[i];
	assert_reads_bytes(wide, sizeof(wide), "a:p(n:s4)");
}

/* The names of the first parameter of the first probe. */
static void assert_names(const char *enumeration, const char *expected)
{
	AUTO(providers) providers = { 0 };
	AUTO(buf) text = { 0 }, out = { 0 };
	const struct labels *labels;

	buf_printf(&text, "%s\nprovider a { probe p(T x); };", enumeration);
	assert_ok(providers_parse(&providers, "a.d", text.data, text.size));
	labels = &providers.declared.probes.items[0]->parameters[0].type.enumeration->labels;
	for (uint32_t i = 0; i < labels->count; i++)
		buf_printf(&out, "%s%s=%" PRId64, i ? " " : "", labels->items[i].name,
			   (int64_t)labels->items[i].value);
	assert_string_equal(buf_text(&out), expected);
}

TEST(an_enum_has_the_values_that_c_gives_it)
{
	assert_names("typedef enum { A, B, C = 010, D, E = -2, F, } T;",
		     "A=0 B=1 C=8 D=9 E=-2 F=-1");
	assert_names("#define ONE 1u\n#define T enum e\n"
		     "enum e : unsigned char { A = ONE << 2 + 1, B = (A | 0x3UL) - 1 - 2, C = 1 | "
		     "1 << 4 };",
		     "A=8 B=8 C=17");
	assert_reads("enum e : unsigned short { A }; enum class f { B };"
		     "provider a { probe p(enum e e, enum f f, enum ns::g g); };",
		     "a:p(e:u2,f:?,g:?)");
}

TEST(an_enum_that_is_not_certain_has_no_names)
{
	assert_names("typedef enum { A, B = OTHER, C } T;", "");
	assert_names("typedef enum { A = 2 * (1 + 2), B = sizeof(int[2]) } T;", "");
	assert_names("typedef enum { A = 1 << 64 } T;", "");
	assert_names("typedef enum { A,\n#ifdef X\nB,\n#endif\nC } T;", "");
	assert_names("#ifdef X\ntypedef enum { A } T;\n#else\ntypedef enum { B } T;\n#endif", "");
}

TEST(a_wrong_pragma_is_refused_with_its_form)
{
	static const char *const cases[][2] = {
		{ "pair a:p begin=b", "expected #pragma sdt pair PROVIDER:NAME begin=" },
		{ "pair begin=a:b end=a:c", "expected #pragma sdt pair" },
		{ "pair a:p begin=b end=c by=x", "a pair has no 'by=x'" },
		{ "pair a:p begin=b end=c key=x, y", "'x,' is not a list" },
		{ "pair a:p begin=b, end=c", "bad spec 'a:'" },
		{ "record a:*", "needs a #pragma sdt preset" },
		{ "preset a.d", "expected #pragma sdt preset NAME" },
		{ "enum e flags", "no enum 'e' is defined" },
		{ "arguments a:b", "expected #pragma sdt arguments" },
		{ "hint a:b \"text\" if", "a symbol's name" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		AUTO(buf) text = { 0 };

		buf_printf(&text, "provider a { };\n#pragma sdt %s\n", cases[i][0]);
		assert_fails(parse(buf_text(&text)), ERROR_DAMAGED, cases[i][1]);
	}
}

TEST(an_error_gives_its_line)
{
	assert_fails(parse("/*\n*/\nprovider a {\nprobe p(int a b);"), ERROR_DAMAGED,
		     "a.d:4: expected ',' or ')', found 'b'");
	assert_fails(parse("#define A \\\nint\nprovider a { probe p(A);"), ERROR_DAMAGED,
		     "a.d:3: expected 'probe' or '}', but the file ends");
	assert_fails(parse("\n/* "), ERROR_DAMAGED, "a.d:2: this comment never ends");
	assert_fails(parse("provider a { probe p(T(x)); };"), ERROR_DAMAGED, "cpp");
	assert_fails(parse("a.o: a.c a.h\n"), ERROR_DAMAGED, "declares no provider");
}

TEST(limits_are_enforced)
{
	AUTO(buf) bomb = { 0 }, chain = { 0 }, repeated = { 0 };

	for (int i = 0; i < 30; i++)
		buf_printf(&bomb, "#define M%d M%d M%d M%d\n", i, i + 1, i + 1, i + 1);
	buf_puts(&bomb, "M0");
	assert_fails(parse(buf_text(&bomb)), ERROR_LIMIT, "macros expand");
	for (int i = 0; i <= MACRO_DEPTH_MAX; i++)
		buf_printf(&chain, "#define M%d M%d\n", i, i + 1);
	buf_puts(&chain, "M0");
	assert_fails(parse(buf_text(&chain)), ERROR_LIMIT, "macros nest");
	for (int i = 0; i < OVERLOADS_MAX; i++)
		buf_puts(&repeated, "provider a { probe p(); };");
	assert_ok(parse(buf_text(&repeated)));
	buf_puts(&repeated, "provider a { probe p(); };");
	assert_fails(parse(buf_text(&repeated)), ERROR_LIMIT, "declared over 64 times");
	assert_fails(parse("provider a { probe p(a,a,a,a,a,a,a,a,a,a,a,a,a); };"), ERROR_LIMIT,
		     "at most 12");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(c_types_are_understood),
		cmocka_unit_test(what_surrounds_the_probes_is_handled),
		cmocka_unit_test(a_type_that_depends_on_a_conditional_is_unknown),
		cmocka_unit_test(encodings_and_line_ends_make_no_difference),
		cmocka_unit_test(an_enum_has_the_values_that_c_gives_it),
		cmocka_unit_test(an_enum_that_is_not_certain_has_no_names),
		cmocka_unit_test(a_wrong_pragma_is_refused_with_its_form),
		cmocka_unit_test(an_error_gives_its_line),
		cmocka_unit_test(limits_are_enforced),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
