"""Runs a loop on a real plant, over Modbus TCP, OPC UA or MQTT. Start reading at `cycle.py`."""
