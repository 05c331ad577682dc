TEST_PROGRAMS += $(BUILD)/tests/schedule/fire_times

$(BUILD)/tests/schedule/fire_times: $(BUILD)/obj/tests/schedule/fire_times.o $(BUILD)/internal.a
	@mkdir -p $(@D)
	@$(LINK)
