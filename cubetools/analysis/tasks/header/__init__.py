"""The C and C++ header that tags tasks with their depth or size."""
