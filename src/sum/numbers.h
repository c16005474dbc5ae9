/* In place of libm's, which would slow the start of every command. */
#pragma once

#include <math.h>

/* As round(): a half goes away from zero. */
static inline double nearest_whole(double number)
{
	double whole = trunc(number);

	return fabs(number - whole) < 0.5 ? whole : whole + (number < 0 ? -1 : 1);
}

/* As frexp() counts it. */
static inline int exponent_of(double number)
{
	int exponent;

	frexp(number, &exponent);
	return exponent;
}

static inline double clamped(double number, double least, double most)
{
	return number < least ? least : number > most ? most : number;
}
