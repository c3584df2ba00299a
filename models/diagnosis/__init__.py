"""What each student has mastered, and how each question behaves."""
