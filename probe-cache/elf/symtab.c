#include "probe-cache/elf/symtab.h"

#include "base/units.h"

#define TABLE_MAX (1024 * MIB)
#define CHUNK_SYMBOLS 1024U
/* Only aliases of a function overlap it. This bounds the work if a file says otherwise. */
#define CLAIMS_PER_SITE 64U

struct symtab symtab_of(const struct elf_file *elf, uint32_t type, uint64_t bias)
{
	const GElf_Shdr *symbols = elf_file_section_of_type(elf, type);

	if (!symbols || symbols->sh_link >= elf->section_count || symbols->sh_size > TABLE_MAX)
		return (struct symtab){ 0 };
	return (struct symtab){ elf, symbols, &elf->sections[symbols->sh_link].header, bias };
}

static inline struct symbol decode(const struct symtab *table, struct cursor *entry)
{
	struct symbol symbol = { .name = cursor_u32(entry) };
	uint8_t info;

	if (!table->elf->is_64) {
		symbol.address = cursor_u32(entry);
		symbol.size = cursor_u32(entry);
	}
	info = cursor_u8(entry);
	symbol.type = GELF_ST_TYPE(info);
	symbol.binding = GELF_ST_BIND(info);
	symbol.visibility = GELF_ST_VISIBILITY(cursor_u8(entry));
	symbol.section = cursor_u16(entry);
	if (table->elf->is_64) {
		symbol.address = cursor_u64(entry);
		symbol.size = cursor_u64(entry);
	}
	symbol.address += table->bias;
	return symbol;
}

/*
 * An STT_FILE symbol precedes the static symbols of each object file. Linkers put the global
 * symbols that they made local among these too: bfd after an STT_FILE without a name, the others
 * with their visibility kept.
 */
struct sdt_error *symtab_walk(const struct symtab *table, symbol_visitor *visit, void *context)
{
	uint8_t chunk[CHUNK_SYMBOLS * sizeof(Elf64_Sym)];
	uint32_t files = 0, object = 0;
	size_t entry_size;

	if (!table->elf)
		return NULL;
	entry_size = table->elf->is_64 ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
	for (uint64_t done = 0, count = table->symbols->sh_size / entry_size; done < count;) {
		size_t batch = MIN(count - done, CHUNK_SYMBOLS);
		struct cursor entries = elf_file_cursor(table->elf, chunk, batch * entry_size);

		TRY(elf_file_read(table->elf, table->symbols->sh_offset + done * entry_size, chunk,
				  entries.left));
		while (entries.left) {
			struct symbol symbol = decode(table, &entries);

			symbol.index = (uint32_t)done++;
			if (symbol.type == STT_FILE) {
				object = symbol.name ? ++files : 0;
				continue;
			}
			if (symbol.binding == STB_LOCAL && symbol.visibility == STV_DEFAULT)
				symbol.object = object;
			TRY(visit(context, &symbol));
		}
	}
	return NULL;
}

struct sdt_error *symtab_load_names(const struct symtab *table, struct arena *arena,
				    struct cursor *names)
{
	*names = cursor_over("", 0);
	return table->elf ? elf_file_load(table->elf, table->names, TABLE_MAX, arena, names) : NULL;
}

struct function_search {
	const struct site_index *index;
	struct symbol *functions;
	size_t claims_left;
};

static struct sdt_error *claim_sites(void *context, const struct symbol *symbol)
{
	struct function_search *search = context;
	const struct site_index *index = search->index;

	if ((symbol->type != STT_FUNC && symbol->type != STT_GNU_IFUNC) ||
	    symbol->section == SHN_UNDEF)
		return NULL;
	for (size_t i = site_index_from(index, symbol->address);
	     i < index->count && index->items[i].address - symbol->address < symbol->size &&
	     search->claims_left;
	     i++, search->claims_left--) {
		struct symbol *best = &search->functions[i];

		/* Of a function's aliases, users know the global one. */
		if (!best->size || symbol->size < best->size ||
		    (symbol->size == best->size && best->binding != STB_GLOBAL &&
		     symbol->binding != STB_LOCAL))
			*best = *symbol;
	}
	return NULL;
}

struct sdt_error *symtab_find_functions(const struct symtab *table, const struct site_index *index,
					struct symbol **functions)
{
	struct function_search search = { index, calloc(index->count + 1, sizeof(struct symbol)),
					  index->count * CLAIMS_PER_SITE };

	TRY_ALLOC(*functions = search.functions);
	return symtab_walk(table, claim_sites, &search);
}

/* Without a symbol version, and without what compilers add to the name of a copy or a part. */
static size_t source_name_length(const char *name)
{
	static const char *const suffixes[] = { ".cold",  ".constprop.", ".isra.",
						".part.", ".lto_priv.",	 ".llvm." };
	size_t length = strcspn(name, ".@");

	for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++)
		if (strncmp(name + length, suffixes[i], strlen(suffixes[i])) == 0)
			return length;
	return strcspn(name, "@");
}

struct sdt_error *symtab_read_name(const struct symtab *table, struct elf_window *window,
				   uint32_t offset, struct arena *arena, const char **name)
{
	for (size_t size = 256; offset < table->names->sh_size && size <= sizeof(window->bytes);
	     size *= 4) {
		size_t got = MIN(table->names->sh_size - offset, size);
		const uint8_t *text;

		TRY(elf_file_peek(table->elf, window, table->names->sh_offset + offset, got,
				  &text));
		if (!memchr(text, '\0', got))
			continue;
		if (*text)
			TRY_ALLOC(*name = arena_copy(arena, text,
						     source_name_length((const char *)text)));
		break;
	}
	return NULL;
}

struct sdt_error *symtab_name_functions(const struct symtab *table, const struct site_index *index,
					struct arena *arena)
{
	AUTO_FREE struct symbol *functions = NULL;
	struct elf_window window = { 0 };
	const char *name = NULL;
	uint32_t named = 0;

	if (!table->elf)
		return NULL;
	TRY(symtab_find_functions(table, index, &functions));
	for (size_t i = 0; i < index->count; i++) {
		struct site *site = index->items[i].site;

		if (site->function || !functions[i].size)
			continue;
		if (functions[i].name != named) {
			named = functions[i].name;
			name = NULL;
			TRY(symtab_read_name(table, &window, named, arena, &name));
		}
		site->function = name;
	}
	return NULL;
}
