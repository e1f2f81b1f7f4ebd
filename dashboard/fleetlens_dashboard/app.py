"""The Streamlit app."""

import streamlit as st


def main() -> None:
    st.title("Fleetlens")
