{0, "the seed zero"},
