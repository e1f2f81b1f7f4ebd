"""Training the mango grader, and rerunning the paper that it comes from."""
