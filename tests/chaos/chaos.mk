.PHONY: chaos soak

CHAOS_PYTHON := PENSTOCK_BUILD=$(BUILD) PYTHONPATH=tests/system:tests/demo tools/setup python

chaos: all ## Kill, freeze and cut off workers, 3 brokers and Redis under load (JOBS=1000000 SEED=n)
	@tools/setup test
	$(CHAOS_PYTHON) tests/chaos/chaos.py $(JOBS:%=--jobs %) $(SEED:%=--seed %)

soak: all ## Check that memory and descriptors stay flat under mixed load (MINUTES=60)
	@tools/setup test
	$(CHAOS_PYTHON) tests/chaos/soak.py $(MINUTES:%=--minutes %)
