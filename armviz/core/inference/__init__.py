"""One layer at a time: its rules, its faults and its workload."""
