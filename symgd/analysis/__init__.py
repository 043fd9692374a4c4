"""What an outcome means: the message of its verdict, advice on the rate, and uncertainty."""
