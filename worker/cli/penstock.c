#include "penstock.h"

int main(int argc, char **argv)
{
    return penstock_main(argc, argv, NULL, 0);
}
