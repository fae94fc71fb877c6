"""Operations on secrets, written once for every protocol."""
