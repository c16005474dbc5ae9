$(BUILD)/obj/src/select/signature/signature.o: $(wildcard src/select/signature/builtin/*.d)
