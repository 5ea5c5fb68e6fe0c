OBJECTS := $(patsubst %.hip,%.o,$(wildcard src/*.hip))

heat: $(OBJECTS)
	hipcc $^ -o $@

check: heat
	./heat

%.o: %.hip include/heat.h
	hipcc -O2 -Iinclude -c $< -o $@
