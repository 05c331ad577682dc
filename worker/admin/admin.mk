# The console's files become one table that console.c includes.
GENERATED += $(BUILD)/generated/console.inc

$(BUILD)/generated/console.inc: $(wildcard worker/admin/console/*)
	@mkdir -p $(@D)
	@for file in $^; do \
		echo "{\"/$${file##*/}\", $$(wc -c < $$file), (const unsigned char[]){"; \
		od -An -v -tu1 $$file | sed 's/[0-9][0-9]*/&,/g'; echo '}},'; \
	done > $@
