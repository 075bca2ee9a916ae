#include <stdio.h>

int scale(int value, int factor);

int main(int count, char **words) { printf("%d\n", count > 1 ? scale(65536, 65537) : scale(6, 7)); }
