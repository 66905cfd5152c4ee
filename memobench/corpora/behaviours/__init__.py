"""Generated scenarios that test how a memory behaves in use."""
