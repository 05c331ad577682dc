# The examples in C, built as a user would build them.
EXAMPLES := $(BUILD)/examples/payment $(BUILD)/examples/daily-report
TEST_PROGRAMS += $(EXAMPLES)
.PHONY: examples daily-report

examples: $(EXAMPLES) ## Build the C examples

$(BUILD)/examples/payment: $(BUILD)/obj/handlers/examples/payment/payment.o \
	$(BUILD)/obj/handlers/examples/payment/bank.o
$(BUILD)/examples/daily-report: $(BUILD)/obj/handlers/examples/daily-report/mail.o
$(EXAMPLES): $(BUILD)/libpenstock.a
	@mkdir -p $(@D)
	@$(LINK)

daily-report: ## Run the daily report example once, against local stand-ins
	@tools/setup build demo
	@$(SUBMAKE) $(BUILD)/examples/daily-report
	@$(PYTHON) tests/demo/daily_report.py $(BUILD)/examples/daily-report

TEST_PROGRAMS += $(BUILD_ROOT)/examples/receipts-go
$(BUILD_ROOT)/examples/receipts-go: handlers/examples/receipts/receipts.go
	@CGO_ENABLED=0 go build -o $@ $<
