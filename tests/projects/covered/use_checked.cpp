int overflow();

int main() { return overflow(); }
