requests: 3
