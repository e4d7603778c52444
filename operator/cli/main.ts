#!/usr/bin/env node
import { runProcess } from './execute.js';

await runProcess();
