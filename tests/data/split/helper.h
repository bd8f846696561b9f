#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
