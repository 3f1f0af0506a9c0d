package memory

// Connect lets a test change the settings of the store's one connection.
var Connect = (*SQLite).connect
