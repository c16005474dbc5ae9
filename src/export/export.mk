# The assembler embeds the page's files, so the compiler's own list of dependencies lacks them.
$(BUILD)/obj/src/export/html/html.o: $(wildcard src/export/page/*)
