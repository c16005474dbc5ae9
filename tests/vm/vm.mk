VM_FOLDER ?= $(BUILD)/vm

.PHONY: vmtest vmtest-systemd
# GUESTS names some of the machines, and ONLY some of the tests.
vmtest:
	$(PYTHON) -B tests/vm/vmtest.py --folder $(VM_FOLDER) $(GUESTS:%=--guest %) $(ONLY)

vmtest-systemd:
	$(PYTHON) -B tests/vm/vmtest.py --folder $(VM_FOLDER) --guest 6.12-amd64 --systemd test_guest_systemd
