.PHONY: test

test:
	PYTHONPATH=src python3 -m unittest discover -s tests $(ARGS)
