blocks: copy.o main.o
	hipcc $^ -o $@

%.o: %.hip blocks.h
	hipcc -O3 -c $< -o $@
